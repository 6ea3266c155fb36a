"""The sizes past which sources, schemas and values are refused. Each is far above real use."""

MAX_FILE_BYTES = 2**20
MAX_INSTRUCTION_CHARACTERS = 4 * 2**20
"""Of a body with everything included."""
MAX_TREE_ENTRIES = 100_000
"""Files and folders of any kind under one agents folder."""
MAX_PATH_CHARACTERS = 500
MAX_SCHEMA_PARTS = 20_000
"""Subschemas in a schema, and those that `$ref`s can apply to a single value."""
MAX_BACKTRACKS = 1_000_000
MAX_PAYLOAD_DEPTH = 100
GIT_SECONDS = 120
