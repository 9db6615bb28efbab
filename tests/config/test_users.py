import pytest

from spamd.config.schema import UserSettings
from spamd.config.users import Users
from spamd.errors import SettingsError


def users(folder, text):
    (folder / "aliases").write_bytes(text.encode())
    return Users.load(UserSettings(folder / "aliases", ("Example.ORG",)))


@pytest.mark.parametrize(
    ("address", "user"),
    [
        ("<Ann+News@EXAMPLE.org>", "ann"),
        ('"ann"@example.org.', "ann"),
        ("ANN", "ann"),
        ("ann+x@other.example", "ann@other.example"),
        ("sales+2@example.org", "bob"),
        ("info@other.example", "bob"),
        ("ann+club@example.org", "carol"),
        ("+31@example.org", "+31"),
        ("a\0b\nc\udcff", "a\\x00b\\nc\\udcff"),
        ("", ""),
    ],
)
def test_an_address_finds_its_user_by_case_tag_domain_and_alias(tmp_path, address, user):
    mapping = users(
        tmp_path, "# ours\nsales: bob@example.org\ninfo@other.example sales\nann+club carol # 2\n"
    )
    assert mapping.resolve(address) == user
    assert mapping.resolve(user) == user


@pytest.mark.parametrize(
    "text",
    ["\ufeffSALES\tBob\r\n\r\n", "sales,bob", '"sales";"bob";', " sales = bob \r", "sales bob\nsales bob"],
)
def test_an_alias_file_reads_the_same_however_it_was_saved(tmp_path, text):
    assert users(tmp_path, text).aliases == {"sales": "bob"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\nstaff: ann, bob", "line 2: expected one alias and one user"),
        ("a b\na c", "line 2: a already belongs to b"),
        ("a b\nb a", "loop"),
    ],
)
def test_an_ambiguous_alias_file_is_refused(tmp_path, text, cause):
    with pytest.raises(SettingsError, match=cause):
        users(tmp_path, text)


@pytest.mark.parametrize(
    "text",
    [
        "user,alias\nbob,sales",
        "Email;Alias\nbob;sales",
        "alias,user\nsales,bob",
        "“sales” ‘bob’",
        "sales\u200b \u2060bob",
        'sales: \\bob, "|/usr/bin/vacation bob"',
    ],
)
def test_headings_curly_quotes_and_invisible_characters_are_understood(tmp_path, text):
    assert users(tmp_path, text).aliases == {"sales": "bob"}


@pytest.mark.parametrize(
    "target", ['"|/bin/gate --queue x"', "|gate -q x", "/dev/null", ":include:/etc/staff"]
)
def test_files_and_commands_are_skipped_with_a_note(tmp_path, caplog, target):
    assert users(tmp_path, f"sales: {target}").aliases == {}
    assert "line 1: skipped a file or a command" in caplog.text


@pytest.mark.parametrize("domain", ["example.org", "other.example"])
def test_a_catch_all_takes_the_addresses_that_the_file_does_not_name(tmp_path, domain):
    mapping = users(
        tmp_path, f"{domain} anything\n@{domain} bob\nsales@{domain} carol\nann@{domain} ann@{domain}"
    )
    found = [mapping.resolve(f"<{name}@{domain.upper()}>") for name in ("who+x", "sales", "ann")]
    assert found == ["bob", "carol", f"ann@{domain}".removesuffix("@example.org")]
    assert mapping.resolve("who@third.example") == "who@third.example"


@pytest.mark.parametrize("text", ["*@example.org bob", "/^sales/ bob", "sales@ bob", "@a.org @b.org"])
def test_a_pattern_that_would_never_match_is_refused(tmp_path, text):
    with pytest.raises(SettingsError, match=r"line 1: '.+' is no address or login"):
        users(tmp_path, text)


@pytest.mark.parametrize(
    "text",
    [
        "alias,user,comment\nsales@example.org,bob@example.org,since May\n",
        'Note;Login;E-mail;Alias\n"see #5; or\nask";bob;b@other.example;sales\n;;;\n',
        "Alias report\n\nowner\tuser\talias\nann\tbob\tsales",
        "user,alias\nbob sales",
    ],
)
def test_a_table_is_read_by_its_heading_whatever_other_columns_it_has(tmp_path, text):
    assert users(tmp_path, text).aliases == {"sales": "bob"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("alias,login,owner\nsales,bob,ann", 'line 1: name the two columns to be read "alias" and "user"'),
        ("alias,user,note\nsales,ann,bob,both", "row 2: 4 cells, but the heading has 3"),
        ('alias,user,note\nsales,"ann, bob",', "line 2: expected one alias and one user"),
        ('alias,user,note\nsales,bob,"new\ninfo,ann,', "row 2: a quote opens here"),
    ],
)
def test_an_ambiguous_table_is_refused(tmp_path, text, cause):
    with pytest.raises(SettingsError, match=cause):
        users(tmp_path, text)
