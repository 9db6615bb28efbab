from spamd.mail.memo import remembered


def counting(room):
    """A remembered function, and the texts that it has really been called with."""
    calls = []

    @remembered(room)
    def shout(text):
        calls.append(text)
        return text.upper()

    return shout, calls


def test_a_text_is_parsed_once():
    shout, calls = counting(10_000)
    assert [shout(text) for text in "aba"] == ["A", "B", "A"]
    assert calls == ["a", "b"]


def test_a_long_text_is_not_kept_and_pushes_nothing_out():
    shout, calls = counting(10_000)
    long = "x" * 2_000
    for text in ["a", *[long] * 10, "a"]:
        assert shout(text) == text.upper()
    assert calls == ["a", *[long] * 10]


def test_many_short_texts_do_not_all_stay():
    shout, calls = counting(10_000)
    for number in [*range(200), 199, 0]:
        shout(str(number))
    assert calls[199:] == ["199", "0"]
