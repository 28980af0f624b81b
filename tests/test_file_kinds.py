import bz2
import gzip
import io
import pickle
import zipfile

import pandas as pd
import pytest

import sumout
from sumout.file_kinds import kind_of


def zipped(name):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), "network n {}")
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.neta", b"\x07\x00\xfe\x81\x00\x03", "Netica's binary format.* save it as .dne"),
        ("a.bif", b"\x89PNG\r\n\x1a\n\0\0", "an image, not a model"),
        ("a.jpg", b"\xff\xd8\xff\xe0\0\x10JFIF", "an image, not a model"),
        ("a.xml", b'<?xml version="1.0"?>\n<!DOCTYPE svg>\n<svg/>', "an image, not a model"),
        ("a.pdf.gz", gzip.compress(b"%PDF-1.7\n\xe2\xe3"), "a PDF document, not a model"),
        ("a.xdsl", b"\n<!DOCTYPE html>\n<html>", "a web page.* Download the file itself"),
        ("a.net", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("a.zip", zipped("asia.bif"), "a zip archive. Unpack"),
        ("a.docx", zipped("word/document.xml"), "a Word document"),
        ("a.bif.bz2", bz2.compress(b"network n {}"), "bzip2 file. Unpack"),
        ("a.pkl", pickle.dumps({"a": 1}), "a Python pickle"),
        ("a.rds", gzip.compress(b"X\n\0\0\0\x03"), "R objects.* write.bif"),
        ("a.arff", b"% votes\n@RELATION votes\n", "an ARFF table, not a model.* can be learned"),
    ],
)
def test_a_file_that_is_no_model_is_named(tmp_path, name, content, words):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(sumout.FormatError, match=words):
        sumout.load(tmp_path / name)


@pytest.mark.parametrize(("ending", "words"), [("parquet", "a Parquet table"), ("xlsx", "a workbook")])
def test_a_table_given_as_a_model_is_named(tmp_path, ending, words):
    sumout.write_table(pd.DataFrame({"a": [1], "b": [2], "c": [3]}), path := tmp_path / f"rows.{ending}")
    with pytest.raises(sumout.FormatError, match=f"{words}, not a model.* can be learned"):
        sumout.load(path)


@pytest.mark.filterwarnings("ignore::sumout.Notice")
@pytest.mark.parametrize("format", sumout.model_formats())
def test_every_format_of_model_is_known_by_its_start(tmp_path, format):
    sumout.save(sumout.example("flu"), tmp_path / "download", format)
    assert kind_of((tmp_path / "download").read_bytes()).refusal("table").startswith("a model file, not a table")


@pytest.mark.parametrize(
    "text", ["variable\tvalue\na\t1\n", "network,n\na,1\n", "probability (%)\n5\n", "a -> b\n", '{"a": 1}\n', "BMI\n20"]
)
def test_a_table_may_start_with_a_word_of_a_model(text):
    assert kind_of(text.encode(), "rows.txt") is None
