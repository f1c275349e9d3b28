import polars as pl

import bayesloom as bl


def test_cases_go_to_stdout_as_csv(shell):
    done = shell("sample", "jars", "-n", 5, "-e", "Ball=blue", "--do", "Jar=second")
    assert (done.code, done.out) == (0, "Jar,Ball\n" + "second,blue\n" * 5)


def test_cases_go_to_a_file(shell):
    assert shell("sample", "fish", "-n", 50, "-o", "cases.parquet", "--seed", 7).out == ""
    assert pl.read_parquet("cases.parquet").equals(bl.sample(bl.example("fish"), 50, seed=7))


def test_a_mistake_is_one_line(shell):
    done = shell("sample", "jars", "-e", "Ball=bleu")
    assert (done.code, done.out, done.err.count("\n")) == (1, "", 1) and "'blue'" in done.err
