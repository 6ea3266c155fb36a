import json

from jsonschema import Draft7Validator

from tests.support import authors
from tests.support.authors import GENERATION

cli = authors.cli


def test_an_editor_can_check_frontmatter_with_it(cli):
    schema = json.loads(cli("schema").out)
    Draft7Validator.check_schema(schema)
    validator = Draft7Validator(schema)
    assert validator.is_valid({"name": "a", "model": GENERATION, "tools": [{"b": {"async": True}}]})
    assert not validator.is_valid({"name": "a", "modle": GENERATION})
