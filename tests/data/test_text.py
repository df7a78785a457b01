import pytest

from evaluator.core.errors import InputError
from evaluator.data.text import _BLOCK, MAX_TEXT_CHARACTERS, lines, read_text


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("form", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_every_unicode_form_and_line_ending_reads_alike(saved, mark, ending, form):
    text = "Où? 中文 😀\nnext\u2028line\n"
    assert read_text(saved("a.txt", (mark + text.replace("\n", ending)).encode(form))) == text


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("cp1252", "Où est le café? Déjà l’été… “oui”"),
        ("cp1252", "Größe: 20 m², 5 °C, 3 €, £4, £m"),
        ("cp1252", "São Tomé, Malmö, Asunción, Yaoundé, Tromsø"),
        ("cp1252", "¿Qué año? ¡Sí!"),
        ("cp1250", "Zażółć gęślą jaźń, proszę"),
        ("cp1250", "Hol van Győr?\nEgy idős nő"),
        ("cp1250", "Příliš žluťoučký kůň"),
        ("cp1254", "Türkiye'nin başkenti hangi şehir? Ağrı mı?"),
        ("cp1251", "Какой город является столицей России? Это очень простой вопрос для всех нас."),
        ("gbk", "中国的首都是哪一个城市？这是一个我们大家都可以回答的问题，他说不是在上海。"),
        ("cp932", "日本の首都はどこですか。これはとても簡単な質問だと思いますが、答えてください。"),
    ],
)
def test_a_windows_code_page_is_recognised(saved, page, text):
    text = f"question,answer\n{text},x\n"
    assert read_text(saved("a.txt", text.encode(page))) == text


def test_english_rows_do_not_hide_the_code_page_of_the_others(rows_of):
    text = "q,a\nHol van Győr?,Egy idős nő\n" + "What is the capital of France?,Paris\n" * 20
    assert rows_of("a.csv", text.encode("cp1250"))[0] == {"q": "Hol van Győr?", "a": "Egy idős nő"}


def test_a_guessed_encoding_is_named_once_and_the_file_is_not_quoted(saved, caplog):
    path = saved(".env", "KEY=hunter2 # the key for the café\n".encode("cp1252"))
    assert read_text(path) == read_text(path)
    [warning] = caplog.messages
    assert warning.startswith(".env: read as cp1252") and "`encoding`" in warning
    assert "hunter" not in warning


@pytest.mark.parametrize(
    "text", ["plain", "é", "\ufeffé", "1 +AGE- ~{<:~}", '<meta charset="cp1251">é', "GIF89a,é"]
)
def test_utf8_is_read_in_silence_whatever_it_resembles(saved, caplog, text):
    assert read_text(saved("a.txt", text)) == text.lstrip("\ufeff")
    assert not caplog.messages


def test_a_stated_encoding_is_used_in_silence(saved, caplog):
    assert "".join(lines(saved("a.txt", "да".encode("cp1251")), "cp1251")) == "да"
    assert not caplog.messages


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
@pytest.mark.parametrize("start", [_BLOCK - 1, 3 * _BLOCK + 100])
def test_the_encoding_may_first_show_late_in_a_file(saved, encoding, start):
    text = ("plain words\n" * start)[:start] + "é\n"
    assert read_text(saved("a.txt", text.encode(encoding))) == text


def test_a_byte_that_the_encoding_lacks_is_named_by_its_line(saved):
    with pytest.raises(InputError, match=r"a\.txt:2: this line is not valid utf-8.*`encoding`"):
        list(lines(saved("a.txt", "déjà été\n".encode() + b"caf\xe9\n"), "utf-8"))


def test_a_missing_file_suggests_a_near_name(saved):
    with pytest.raises(InputError, match=r'swep\.yaml: no such file\. Did you mean "sweep\.yaml"'):
        read_text(saved("sweep.yaml", "").with_name("swep.yaml"))


def test_a_huge_or_binary_file_is_refused(saved):
    with pytest.raises(InputError, match="longer than the limit"):
        read_text(saved("a.txt", "a" * (MAX_TEXT_CHARACTERS + 1)))
    with pytest.raises(InputError, match="NUL character"):
        read_text(saved("a.txt", b"a" * 100 + b"\0"))
