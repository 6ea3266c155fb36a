"""The Lua side of PromptForge prompts. It runs inside a worker."""
