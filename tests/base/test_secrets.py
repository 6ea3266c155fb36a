import pytest

from berry_tui.base.secrets import secret_parts


@pytest.mark.parametrize(
    ("name", "value", "part"),
    [
        ("AWS_SECRET_ACCESS_KEY", "/JalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", None),
        ("AWS_ACCESS_KEY_ID", "ABCDEFGHIJKLMNOP", None),
        ("GITHUB_TOKEN", "anything at all", None),
        ("PGPASSWORD", "1234", None),
        ("MYSQL_PWD", "hunter2", None),
        ("SECRET_KEY_BASE", "0123456789abcdef", None),
        ("npm_config__authToken", "0123456789abcdef", None),
        ("SLACK_WEBHOOK_URL", "https://example.com/0123456789abcdef", None),
        ("DATABASE_URL", "postgres://app:s3cr%40t-value@db.example.com/app", "s3cr@t-value"),
        ("DATABASE_URL", "postgres://app:with@sign-inside@db.example.com/app", "with@sign-inside"),
        ("CACHE", "redis://:only-a-password@localhost:6379", "only-a-password"),
        ("SENTRY_DSN", "https://0123456789abcdef0123456789abcdef@example.com/1", "0123456789abcdef0123456789abcdef"),
        ("CONNECTION", "Server=db;User Id=app;Password=correct-horse;", "correct-horse"),
        ("SETTINGS", '{"api_key": "0123456789abcdef"}', "0123456789abcdef"),
        ("HEADER", "Authorization: Bearer 0123456789abcdef", "0123456789abcdef"),
        ("DEPLOY", "ghp_" + "a1" * 18, None),
        ("SIGNING", f"-----BEGIN PRIVATE KEY-----\n{'Ab' * 32}\n-----END PRIVATE KEY-----", "Ab" * 32),
    ],
)
def test_a_value_is_secret_by_its_name_or_by_holding_a_credential(name, value, part):
    assert {value, part or value} <= set(secret_parts(name, value))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PWD", "/home/someone/task-0123456789abcdef0123"),
        ("OLDPWD", "/tmp"),
        ("PATH", "/usr/bin:/bin"),
        ("SSH_AUTH_SOCK", "/run/user/1000/ssh"),
        ("GIT_AUTHOR_NAME", "A Person"),
        ("GIT_CONFIG_KEY_0", "safe.directory"),
        ("GIT_ASKPASS", "helper"),
        ("MAX_TOKENS", "4096"),
        ("TOKENIZERS_PARALLELISM", "false"),
        ("REQUIRE_AUTH", "true"),
        ("KEYBOARD", "dvorak"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/service/account.json"),
        ("DATABASE_URL", "postgres://app@localhost:5432/app"),
        ("AUTH_URL", "https://example.com:8443/login"),
    ],
)
def test_other_values_are_not(name, value):
    assert not secret_parts(name, value)
