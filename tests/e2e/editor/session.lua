-- A user's session in Neovim. It prints what the editor shows after each step, as JSON.

local function wait_for(what, condition)
  assert(vim.wait(120000, condition, 10), 'gave up waiting for ' .. what)
end

local function hint_on(line)
  for _, found in ipairs(vim.lsp.inlay_hint.get({ bufnr = 0 })) do
    if found.inlay_hint.position.line == line - 1 then
      return found.inlay_hint.label
    end
  end
end

local function type_keys(keys)
  vim.api.nvim_feedkeys(vim.keycode(keys), 'tx', false)
end

local function session()
  local seen = {}

  wait_for('the first hint', function() return hint_on(7) end)
  seen.opened = hint_on(7)

  type_keys('8G0fTcw50<Esc>')
  wait_for('a new hint', function() return (hint_on(7) or seen.opened) ~= seen.opened end)
  seen.edited = hint_on(7)

  type_keys('4GI/* 😀 */ <Esc>ftcwthrice<Esc>')
  wait_for('an error', function() return #vim.diagnostic.get(0) > 0 and not hint_on(7) end)
  local error = vim.diagnostic.get(0)[1]
  seen.message = error.message
  seen.underlined = vim.api.nvim_buf_get_text(0, error.lnum, error.col, error.end_lnum, error.end_col, {})

  type_keys('bcwtwice<Esc>')
  wait_for('its end', function() return #vim.diagnostic.get(0) == 0 and hint_on(7) end)
  seen.mended, seen.modified = hint_on(7), vim.bo.modified

  local source = vim.api.nvim_get_current_buf()
  vim.lsp.buf.code_action({ apply = true })
  wait_for('the listing', function() return vim.api.nvim_get_current_buf() ~= source end)
  seen.listing = table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, true), '\n')
  return seen
end

vim.schedule(function()
  local ok, result = pcall(session)

  io.stdout:write(vim.json.encode(result))
  vim.cmd(ok and 'qall!' or 'cquit!')
end)
