"""Reads PromptForge prompts: Markdown with Lua blocks."""
