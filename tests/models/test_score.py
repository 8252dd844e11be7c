"""Scoring a table of counts."""

import pytest

HEADER = "item,ok,error,count,density.min,density.max,density.mean,density.sum\n"


@pytest.fixture
def tables(tmp_path):
    def write(results, truth="file,count\na.jpg,10\nb.jpg,20\n"):
        (tmp_path / "results.csv").write_text(results)
        (tmp_path / "truth.csv").write_text(truth)
        return tmp_path / "results.csv", tmp_path / "truth.csv"

    return write


def test_prints_mae_and_rmse(command, tables, capsys):
    rows = 'in/b.jpg,true,,16,0,1,0,16\n"x,y/a.jpg",true,,13,0,1,0,13\n'
    command("models.ssdcnet.score", *tables(HEADER + rows))
    assert capsys.readouterr().out == "pictures: 2\nMAE: 3.50\nRMSE: 3.54\nmean relative error: 25.00%\n"


def test_an_empty_picture_has_no_relative_error(command, tables, capsys):
    command("models.ssdcnet.score", *tables(HEADER + "a.jpg,true,,2\n", "file,count\na.jpg,0\n"))
    assert capsys.readouterr().out == "pictures: 1\nMAE: 2.00\nRMSE: 2.00\n"


@pytest.mark.parametrize(
    ("results", "cause"),
    [
        (HEADER + "a.jpg,true,,1\n", "no result for b.jpg"),
        (HEADER + "a.jpg,true,,1\nb.jpg,true,,1\nc.jpg,true,,1\n", "no true count for c.jpg"),
        (HEADER + "a.jpg,false,cut short,\n", "a.jpg was not counted: cut short"),
        (HEADER + "x/a.jpg,true,,1\ny/a.jpg,true,,1\n", "lists a.jpg twice"),
        (HEADER + "a.jpg,true,,nan\n", "not a number"),
        (HEADER, "has no rows"),
        ("item,ok,error,logits.min\n", "needs the columns 'item' and 'count'"),
    ],
)
def test_refuses_a_table_that_would_mislead(refusal, tables, results, cause):
    assert cause in refusal("models.ssdcnet.score", *tables(results))
