"""SmolLM3-3B as a 4-bit GGUF file: the smallest model that was found to call the assistant's tools."""

import json

import gguf
from huggingface_hub import snapshot_download

from berry_tui.models.engine.convert import add_shape, add_tokenizer, tensors, write_out

# Its own template drops earlier calls, so llama.cpp cannot learn their form from it. Thinking is too slow here.
_CALLS = (
    "{%- for call in message.tool_calls or [] -%}"
    """{{- '<tool_call>\\n{"name": "' + call.function.name + '", "arguments": ' -}}\n"""
    "{{- call.function.arguments if call.function.arguments is string else call.function.arguments | tojson -}}"
    "{{- '}\\n</tool_call>' -}}{%- endfor -%}"
)
_TEMPLATE_CHANGES = {
    '{{- content.lstrip("\\n") + "<|im_end|>\\n" -}}': (
        '{{- content.lstrip("\\n") -}}' + _CALLS + '{{- "<|im_end|>\\n" -}}'
    ),
    "{%- if enable_thinking -%}": "{%- if false -%}",
    "(tool | string)": "(tool.function | tojson)",
}

OLLAMA_TEMPLATE = """<|im_start|>system
## Metadata

Knowledge Cutoff Date: June 2025
Reasoning Mode: /no_think

## Custom Instructions

{{ .System }}
{{ if .Tools }}
### Tools

You may call one or more functions to assist with the user query.
You are provided with function signatures within <tools></tools> XML tags:

<tools>
{{ range .Tools }}{{ json .Function }}
{{ end }}</tools>

For each function call, return a json object with function name and arguments within <tool_call></tool_call> XML tags:
<tool_call>
{"name": <function-name>, "arguments": <args-json-object>}
</tool_call>
{{ end }}<|im_end|>
{{ range .Messages }}{{ if eq .Role "assistant" }}<|im_start|>assistant
<think>

</think>
{{ .Content }}{{ if .ToolCalls }}{{ range .ToolCalls }}<tool_call>
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
</tool_call>{{ end }}{{ end }}<|im_end|>
{{ else if ne .Role "system" }}<|im_start|>user
{{ .Content }}<|im_end|>
{{ end }}{{ end }}<|im_start|>assistant
<think>

</think>
"""
"""The same, in Go's template language. Ollama learns a call's opening tag from the text under `if .ToolCalls`."""


def make(target):
    """Downloads 6.2 GB into a folder beside `target`."""
    source, unfinished = target.with_name("SmolLM3-3B"), target.with_suffix(".part")
    files = ["config.json", "tokenizer.json", "chat_template.jinja", "*.safetensors"]
    snapshot_download("HuggingFaceTB/SmolLM3-3B", local_dir=source, allow_patterns=files)
    model, tokenizer = (json.loads((source / name).read_bytes()) for name in files[:2])
    template = (source / "chat_template.jinja").read_text("utf-8")
    for old, new in _TEMPLATE_CHANGES.items():
        assert old in template, f"The model's template has changed: it lacks {old}"
        template = template.replace(old, new)
    writer = gguf.GGUFWriter(unfinished, "smollm3", use_temp_file=True)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0)
    add_shape(writer, model)
    add_tokenizer(writer, model, tokenizer, "smaug-bpe")
    writer.add_chat_template(template)
    writer.add_sampling_temp(0)
    for shard in sorted(source.glob("*.safetensors")):
        for name, values in tensors(model, shard):
            kind = gguf.GGMLQuantizationType["Q8_0" if "embd" in name else "Q4_0"]
            if values.ndim == 2:
                writer.add_tensor(name, gguf.quantize(values, kind), raw_dtype=kind)
            else:
                writer.add_tensor(name, values)
    write_out(writer)
    unfinished.rename(target)
