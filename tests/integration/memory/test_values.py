"""Which values agree, and which look like credentials."""

import pytest

from sayso.config.loading import load_config
from sayso.errors import SetupError
from sayso_memory.validation import holds_credential, is_credential
from sayso_memory.words import comparable

SAME = [
    ("380 V", "380v", "380.0 V", "380,00\N{NO-BREAK SPACE}V", "+380 V"),
    ("1,200", "1200", "1 200", "1,200.00", "1.200,0"),
    ("1.2", "1,2", "1.200", "1,20"),
    ("1200000", "1.200.000", "1,200,000"),
    ("São  João", "sao joao", "São\N{NO-BREAK SPACE}João"),
    ("-5 °C", "\N{MINUS SIGN}5°c", "- 5.0 °C"),
    ("USD1,200.00", "USD 1,200.00", "usd1 200", "USD1200"),
    ("0.5", ".5", "0,500"),
    ("3x2,5mm", "3 x 2,5 mm", "3 x2.50 mm"),
]
ALONE = [
    "38.0 V",
    "3800 V",
    "5 °C",
    "5",
    "12",
    "1 2",
    "1, 2",
    "005",
    "v1.1",
    "v1.10",
    "1.2.10",
    "1.2.1",
    "10²",
    "102",
]


def test_values_agree_only_when_spelling_is_all_that_differs():
    groups = [{comparable(value, ".") for value in group} for group in (*SAME, *zip(ALONE))]
    assert [group for group in groups if len(group) > 1] == []
    assert len(set().union(*groups)) == len(groups)


def test_the_tenants_decimal_mark_decides_the_one_ambiguous_spelling():
    assert [comparable(value, ",") for value in ("1,200", "1.200", "1.5")] == ["1.2", "1200", "1.5"]


def test_credentials_are_told_from_serial_numbers_and_prose():
    credentials = [
        "AKIA" + "ABCD2345" * 2,
        "xoxb-" + "1234567890-abcdef",
        "sk-ant-" + "api03-abcdefghijklmnop",
        "-----BEGIN RSA " + "PRIVATE KEY-----",
        "postgres://erp:hunter2@db.example/erp",
        "the password is Tr0ub4dor",
        "Senha: abc12345",
        "https://erp.example/?api_key=abcdef",
    ]
    harmless = [
        "SN-4F7A9C21-00B3-77D1-X9Z8Y7W6",
        "SK-6205-2RS1-C3-0123456789-ABCDEFGH",
        "550e8400-e29b-41d4-a716-446655440000",
        "da39a3ee5e6b4b0d3255bfef95601890afd80709",
        "Bearer plate 6205-2RS",
        "password: expired",
        "https://erp.example:8443/parts?id=7",
    ]
    assert [text for text in credentials + harmless if holds_credential(text)] == credentials
    assert is_credential("Admin_Password", "hunter2")
    assert is_credential("Password:", "hunter2")
    assert not is_credential("password", "kept in the safe")
    assert not is_credential("password_policy", "strict-2026")


def test_memory_with_no_source_or_no_slack_for_its_channel_is_refused(tmp_path):
    path = tmp_path / "sayso.yaml"
    path.write_text("version: 1\ntenants: {a: {memory: {stewards: {channel: C01}}}}")
    with pytest.raises(SetupError, match=r"(?s)(?=.*has no sources)(?=.*has no Slack)"):
        load_config(path)
