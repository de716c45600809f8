"""From bytes to text, and from JSON text to records."""

import gzip
import json

import pytest

SHORT = {
    "Spanish": ["año", "Muñoz", "¿Cuánto?", "Peña"],
    "Italian": ["città", "Forlì", "perché", "Cantù"],
    "Norwegian": ["beløp", "Tromsø", "Ålesund", "Bærum"],
    "French": ["âge", "cœur", "l’été", "5 €x"],
    "one letter": ["n", "Å"],
    "an accent last of all": ["name", "café"],
}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("language", SHORT)
def test_short_western_files_keep_their_accents(read, language, encoding):
    name, *values = SHORT[language]
    table = read("\r\n".join(SHORT[language]).encode(encoding))
    assert table.frame.to_dict(as_series=False) == {name: values}
    note = next(note for note in table.notes if note.code == "encoding")
    assert (note.routine, note.option) == (encoding != "cp1252", "encoding")
    assert ("windows-1252. It is not valid UTF-8" in note.message) == (encoding == "cp1252")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16-le", "utf-16-be"])
def test_the_only_accent_may_come_megabytes_late(read, encoding):
    content = gzip.compress(("town\n" + ("x" * 999 + "\n") * 1100 + "Tromsø\n").encode(encoding))
    assert read(content).frame["town"][-1] == "Tromsø"


def test_a_character_that_two_chunks_share_is_still_utf8(read):
    content = ("town\n" + ("x" * 999 + "\n") * 1048).ljust(2**20 - 1, "y") + "ø\n"
    assert read(content).frame["town"][-1].endswith("yø")


def test_a_file_that_changes_its_encoding_is_refused_with_the_place(refusal):
    start = ("town\nZürich\n" + "Bern\n" * 5000 + "Gen").encode()
    error = refusal(start + b"\xe8ve\n")
    assert (error.code, error.field) == ("invalid_encoding", "encoding")
    assert f"byte {len(start):,}" in error.message


@pytest.mark.parametrize("indent", [None, 2])
def test_escapes_survive_wherever_the_text_is_cut(read, indent):
    records = [{"a": "😀" * (row % 40 + 1) + "\\ud83d,é", "b": row} for row in range(1000)]
    assert read(json.dumps(records, indent=indent)).frame.to_dicts() == records


def test_a_number_of_thousands_of_digits_is_refused(refusal):
    assert refusal('[{"a": ' + "9" * 5000 + "}]").field == "a"


def test_objects_may_follow_each_other_over_several_lines(read):
    assert read('{\n "a": 1\n}\n{\n "a": NaN\n}\n{"a": 3}').frame["a"].to_list() == [1, None, 3]


@pytest.mark.parametrize(
    "content",
    ['[{"a": 1},', '[{"a": 1},]', '[{"a": 1}] x', '[{"a": 1}][{"a": 2}]', '{"a": 1}\n{"a": "x', '{"a": 1}\n{'],
)
def test_json_that_is_cut_short_or_runs_on_is_never_a_shorter_table(refusal, content):
    assert refusal(content).code == "invalid_json"


@pytest.mark.parametrize("content", ['[{"a": 1 "b": 2}]', '[{"a": 1} {"a": 2}]', '{"a": [1 2]}', '{"a": "x" "b": 2}\n'])
def test_json_that_lacks_a_comma_is_refused(refusal, content):
    assert refusal(content).code == "invalid_json"


PADDED = ["Genève\0\0\0\0", "\x1b[32mGenève\x1b[0m"]


@pytest.mark.parametrize("cell", PADDED)
def test_padding_and_colour_codes_do_not_hide_utf8(read, cell):
    assert read(f"number,town\n1,{cell}\n2,Bern\n").frame["town"].to_list() == ["Genève", "Bern"]


@pytest.mark.parametrize("rows", [*PADDED, ("x" * 999 + "\n") * 8400 + "Genève"], ids=["padded", "coloured", "late"])
def test_windows_1252_that_the_detector_misses_is_refused_until_it_is_named(read, refusal, rows):
    content = f"residence_town\n{rows}\nBern\n".encode("cp1252")
    error = refusal(content)
    assert (error.code, error.field) == ("invalid_encoding", "encoding")
    assert read(content, encoding="windows-1252").frame.to_series().to_list()[-2:] == ["Genève", "Bern"]


@pytest.mark.parametrize("town", ["Genève", "Bern"])
def test_padding_may_begin_right_below_a_short_header(read, town):
    assert read(f"a,b\nx\0\0\0,1\n{town},2\n").frame["a"].to_list() == ["x", town]
