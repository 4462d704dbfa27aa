import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fer_models.errors import InputError
from leaderboard.predictions import Predictions, parse

WANTED = [3, 4, 0]  # happy, sad, angry


@pytest.mark.parametrize(
    "text",
    [
        "id,label\n0,happy\n1,sad\n2,angry\n",
        "\ufeffID;Label\r\n2;ANGER\r\n0;Happiness\r\n1; sadness \r\n",
        'My results, 2027\n\nsep=;\n"id";"label";;\n\n0;happy;;\n;;;\n1;sad\n2;angry',
        "label\tid\rhappy\t0.0\rsad\t1,0\rangry\t02",
        ",id,file,prediction\n0,0,a.png,happy\n1,1,b.png,sad\n2,2,c.png,angry\n",
        "0,happy\n1,sad\n2,angry\n",
        "id;angry;happy;sad\n0;0,1;0,8;0,1\n1;1E-02;0;0,99\n2;1;0;0\n",
        'id,Sadness,Anger,Happiness\n0,"0,1","0,1","0,8"\n1,1,0,0\n2,0,1,0\n',
        "id,angry,happy,sad\n0,10%,80%,10%\n1,1%,0%,99%\n2,100%,0%,0%\n",
        "id,label,angry,happy,sad\n0,happy,0.5,0.5,0\n1,sad,0,0,1\n2,,1,0,0\n",
        "id,label\n0.000,happy\n1.000,sad\n2.000,angry\n",
        "# id,label\n0.000000000000000000e+00,happy\n1.000000000000000000e+00,sad\n2.0e+00,angry\n",
        "id,predicted_label\n0,happy\n1,sad\n2,angry\n",
        "id,p_angry,P(happy),sad score\n0,0,1,0\n1,0,0,1\n2,1,0,0\n",
        "id,label,p_angry,p_happy,p_sad\n0,happy,0,1,0\n1,sad,0,0,1\n2,angry,1,0,0\n",
        "id,true_label,pred\n0,fear,happy\n1,fear,sad\n2,fear,angry\n",
        "id,label,confidence,ms,seed\n0,happy,0.9,1.5,0\n1,sad,0.4,1.2,0\n2,angry,0.7,1.9,0\n",
    ],
)
def test_files_as_people_save_them(text):
    assert parse(text.encode(), 3).values.argmax(1).tolist() == WANTED


def test_thousands_separators_in_ids():
    text = "id;label\n" + "".join(f"{n:,};{'sad' if n == 1001 else 'fear'}\n" for n in range(1002))
    assert parse(text.encode(), 1002).values[:, 4].argmax() == 1001


def test_three_decimal_places_are_not_thousands():
    text = "id,label\n" + "".join(f"{n:.3f},{'sad' if n == 4 else 'fear'}\n" for n in range(4001))
    assert parse(text.encode(), 4001).values[:, 4].nonzero()[0].tolist() == [4]


@pytest.mark.parametrize(
    ("header", "cells", "other"),
    [
        ("pred", ["happy"] * 3, "'pred'"),
        ("Predicted_Label", ["happy"] * 3, "'predicted_label'"),
        ("resnet", ["happy", "fear", "sadness"], "'resnet'"),
        ("", ["happy"] * 3, "column 3"),
        ("y_hat", ["3"] * 3, "'y_hat'"),
        ("resnet", ["3", "0", "6"], "'resnet'"),
        ("guess", ["HA", "SA", "HA"], "'guess'"),
        ("scores", ["[0.1 0.2 0.3 0.1 0.1 0.1 0.1]"] * 3, "'scores'"),
        ("p_angry,p_sad", ["0.9,0.1"] * 3, "'p_angry' to 'p_sad'"),
        ("prob_happy,prob_sad", ["0.9,0.1"] * 3, "'prob_happy' to 'prob_sad'"),
        ("p0,p1,p2,p3,p4,p5,p6", ["0.4" + ",0.1" * 6] * 3, "'p0' to 'p6'"),
    ],
)
def test_the_truth_beside_a_guess_is_refused_and_both_are_named(header, cells, other):
    text = f"id,label,{header}\n" + "".join(f"{id_},sad,{cell}\n" for id_, cell in enumerate(cells))
    with pytest.raises(InputError, match=f"'label' or {other}"):
        parse(text.encode(), 3)


@pytest.mark.parametrize(
    ("text", "order"),
    [
        ("id,label\n0,3\n1,4\n2,0\n", "angry, disgust, fear, happy, sad"),
        ("id,label\n0,4\n1,5.0\n2,6\n", "4=happiness 5=sad 6=anger"),
        ("id,0,1,2\n0,0,1,0\n1,0,0,1\n2,1,0,0\n", "angry,happy,sad"),
        ("0.000e+00,1.000e+00\n1.000e+00,2.000e+00\n2.000e+00,0.000e+00\n", "angry,happy,sad"),
    ],
)
def test_numbers_need_a_stated_order(text, order):
    assert parse(text.encode(), 3, order).values.argmax(1).tolist() == WANTED
    with pytest.raises(InputError, match="label order"):
        parse(text.encode(), 3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"id,label\n0,sad\n0,sad\n7,sad\nx,sad\n", "2 missing: 1, 2; 1 repeated: 0; 2 unknown: 7, 'x' on line 5"),
        (b"id,label\n0,sad\n1,bored\n2,sad\n", "'bored' on line 3"),
        (b"id,label\n0,\n1,\n2,\n", "'' on line 2"),
        (b"id,sad,happy\n0,1,0\n1,nan,0\n2,1,0\n", "'nan' on line 3"),
        (b"id,sad,happy\n0,2.5,-1\n1,1,0\n2,1,0\n", "'-1' on line 2"),
        (b"id,sad,hapy\n0,0.5,0.5\n1,1,0\n2,1,0\n", "add up to 0.5.*hapy"),
        (b"id,sad,happy\n0,0,5,0,5\n", "Line 2 has more cells"),
        (b"id,sad,sadness\n0,1,0\n1,1,0\n2,1,0\n", "same class"),
        (b"id,label,sad,happy\n0,happy,1,0\n1,sad,1,0\n2,sad,1,0\n", "line 2 the label is not"),
        (b"id,label,prediction\n0,sad,sad\n1,sad,sad\n2,sad,sad\n", "Which column"),
        ("id,label\n".encode("utf-16"), "CSV UTF-8"),
        (b"", "No header"),
        (b"id,label,id\n0,sad,1\n1,sad,2\n2,sad,0\n", "Two columns are called id"),
        (b"x" * 5_000_001, "5 MB"),
    ],
    ids=range(14),
)
def test_faults_are_named(content, message):
    with pytest.raises(InputError, match=message):
        parse(content, 3)


def test_what_evaluate_writes_is_read_back():
    written = Predictions(np.random.default_rng(0).dirichlet(np.ones(8), 50), True)
    np.testing.assert_allclose(parse(written.to_csv("fer2013").encode(), 50).values, written.values, atol=1e-8)


@settings(derandomize=True, deadline=None, max_examples=400, database=None)
@given(st.sampled_from(["id,label\n", "id;sad;happy\n", ""]), st.text('01.,;"\n\r %-e²٣sad', max_size=30))
def test_any_text_is_read_or_refused_cleanly(header, text):
    try:
        total = parse((header + text).encode(), 1).values.sum()
    except InputError:
        return
    assert total == pytest.approx(1, abs=0.05)
