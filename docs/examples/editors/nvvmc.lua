vim.lsp.config('nvvmc', {
  cmd = { 'nvvmc', 'lsp' },
  filetypes = { 'cuda' },
  root_markers = { 'compile_commands.json', '.git' },
})
vim.lsp.enable('nvvmc')
vim.lsp.inlay_hint.enable()
