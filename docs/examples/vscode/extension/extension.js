const { LanguageClient } = require("vscode-languageclient/node");

const client = new LanguageClient(
    "nvvmc",
    { command: "nvvmc", args: ["lsp"] },
    { documentSelector: [{ scheme: "file", language: "cuda-cpp" }] },
);

exports.activate = () => client.start();
exports.deactivate = () => client.stop();
