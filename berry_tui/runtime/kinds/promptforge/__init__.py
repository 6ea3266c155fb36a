"""Runs PromptForge prompts: what their Lua wants, as steps of a call."""
