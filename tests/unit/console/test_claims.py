"""Which of a provider's claims are believed. Each case is an ID token's claims, and perhaps userinfo's."""

import subprocess
import sys

import pytest

from sayso_orchestrator.console.oidc import identity_in

KIM = "kim@example.com"
GOOGLE = {"iss": "https://accounts.google.com", "email_verified": True}


@pytest.mark.parametrize(
    ("sources", "email"),
    [
        ([{"email": "Kim@Example.COM", "email_verified": True}], KIM),
        ([{"email": KIM, "email_verified": "true"}], KIM),
        ([{"email": KIM, "xms_edov": True}, {"email": KIM}], KIM),
        ([{"email": KIM}, {"email": KIM, "email_verified": True}], KIM),
        ([GOOGLE | {"email": KIM, "hd": "example.com"}], KIM),
        ([GOOGLE | {"email": "kim@gmail.com"}], "kim@gmail.com"),
        ([{"email": "\u212aim@example.com", "email_verified": True}], "\u212aim@example.com"),
        ([GOOGLE | {"email": KIM}], None),
        ([{"email": KIM}], None),
        ([{"preferred_username": KIM, "upn": KIM, "email_verified": True}], None),
        ([{"email": [KIM], "email_verified": True}], None),
        ([{"email": KIM}, {"email_verified": True}], None),
        ([{"email": KIM, "email_verified": False, "xms_edov": True}], None),
        ([{"email": KIM, "email_verified": False}, {"email": KIM, "email_verified": True}], None),
        *(([{"email": KIM, "email_verified": no}], None) for no in ("false", "0", None, "", [True])),
    ],
)
def test_only_a_verified_address_is_believed(sources, email):
    assert identity_in(sources, None).email == email


@pytest.mark.parametrize(
    ("sources", "groups"),
    [
        ([{"groups": ["/Plant/Buyers", 7, {}]}], {"/Plant/Buyers"}),
        ([{}, {"groups": "Buyers, retired"}], {"Buyers, retired"}),
        ([{"groups": []}, {"groups": ["Buyers"]}], set()),
        ([{"_claim_names": {"groups": "src1"}, "roles": ["Buyers"]}], set()),
        ([{"groups": {"Buyers": False}}], set()),
    ],
)
def test_groups_are_the_texts_of_the_named_claim(sources, groups):
    assert identity_in(sources, "groups").groups == groups


def test_a_server_loads_the_libraries_for_sign_on_only_when_someone_signs_on():
    check = "import sys, sayso_orchestrator.web_app; print({'authlib', 'cryptography'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"
