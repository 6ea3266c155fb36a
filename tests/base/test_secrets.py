import pytest

from berry_tui.base.masking import MASK, without_cut_key
from berry_tui.base.secrets import remember_secret, secret_parts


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
        *((name, "0123456789abcdef", None) for name in ("DB_PW", "DBPASS", "APP_SECRETKEY", "stripeKey", "HASH_SALT")),
        ("API_KEYS", "0123456789abcdef,fedcba9876543210", "fedcba9876543210"),
        ("DSN", "app:correct-horse@tcp(db:3306)/app", "correct-horse"),
        ("DATABASE_URL", "postgres://app:correct/horse@db/app", "correct/horse"),
        ("JDBC", "jdbc:oracle:thin:app/correct-horse@db:1521/app", "correct-horse"),
        ("MAPS", "https://example.com/tiles?key=0123456789abcdef", "0123456789abcdef"),
        ("OPTIONS", "--quiet --password correct-horse", "correct-horse"),
        ("OPTIONS", "-s -u me:correct-horse", "correct-horse"),
        ("PUBLISH", "npm_" + "a1" * 18, None),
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
        ("PROXY_BYPASS", "intranet.example.com"),
        ("REGISTRY", "https://example.com:8443/@scope/package"),
        ("IMAGE", "python:3.11@sha256:0123456789abcdef"),
        ("REMOTE", "git@example.com:me/project.git"),
        ("DOCKER_OPTIONS", "--rm -u 1000:1000"),
        ("npm_lifecycle_script", "npm_config_registry_of_the_company"),
        ("KEYBOARD", "dvorak"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/service/account.json"),
        ("DATABASE_URL", "postgres://app@localhost:5432/app"),
        ("AUTH_URL", "https://example.com:8443/login"),
    ],
)
def test_other_values_are_not(name, value):
    assert not secret_parts(name, value)


@pytest.mark.parametrize("at", [6, 13, 19])
def test_a_cut_leaves_no_piece_of_a_secret(at):
    remember_secret("OTHER_TOKEN", "other-srqponm")  # It has a shorter piece in common with the text.
    remember_secret("TOKEN", secret := "zyxwvutsrqponmlkjihg")
    assert without_cut_key(f"is {secret[:at]}", end=True) == f"is {MASK}"
    assert without_cut_key(f"{secret[-at:]} was", start=True) == f"{MASK} was"
    assert without_cut_key(f"{secret[1:at]} and {secret[1:at]}", start=True, end=True).count(MASK) == 0
