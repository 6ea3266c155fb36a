"""How each kind of server bends the wire format."""

from msgspec import Struct


class Dialect(Struct, frozen=True, kw_only=True):
    """The defaults are those that an unknown server is most likely to accept."""

    name: str = ""
    limit_field: str = "max_tokens"
    schema_with_tools: bool = False
    """A schema on the wire still lets the model call tools."""
    grammar: bool = False
    """A schema becomes a grammar, which can hold bounds."""
    template_thinking: bool = False
    """Thinking is switched in the chat template."""
    think_tags: bool = True
    """Reasoning may turn up in the text, between tags."""


GENERIC = Dialect()
OPENAI = Dialect(name="openai", limit_field="max_completion_tokens", schema_with_tools=True, think_tags=False)
ANTHROPIC = Dialect(name="anthropic", schema_with_tools=True, think_tags=False)
GEMINI = Dialect(name="gemini", think_tags=False)
OPENROUTER = Dialect(name="openrouter")
DEEPSEEK = Dialect(name="deepseek", think_tags=False)
OLLAMA = Dialect(name="ollama", grammar=True)
LM_STUDIO = Dialect(name="lmstudio", grammar=True)
LLAMA_CPP = Dialect(name="llamacpp", grammar=True, template_thinking=True)
VLLM = Dialect(name="vllm", grammar=True, template_thinking=True)
