from tests.support.sandboxes import auto, bubblewrap  # noqa: F401 - They are fixtures.
