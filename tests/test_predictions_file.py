import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fer_models.errors import InputError
from leaderboard.predictions import Predictions, parse, template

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
    ],
)
def test_files_as_people_save_them(text):
    assert parse(text.encode(), 3).values.argmax(1).tolist() == WANTED


def test_thousands_separators_in_ids():
    text = "id;label\n" + "".join(f"{n:,};{'sad' if n == 1001 else 'fear'}\n" for n in range(1002))
    assert parse(text.encode(), 1002).values[:, 4].argmax() == 1001


@pytest.mark.parametrize(
    ("text", "order"),
    [
        ("id,label\n0,3\n1,4\n2,0\n", "angry, disgust, fear, happy, sad"),
        ("id,label\n0,4\n1,5.0\n2,6\n", "4=happiness 5=sad 6=anger"),
        ("id,0,1,2\n0,0,1,0\n1,0,0,1\n2,1,0,0\n", "angry,happy,sad"),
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
        (template(3).encode(), "'' on line 2"),
        (b"id,sad,happy\n0,1,0\n1,nan,0\n2,1,0\n", "'nan' on line 3"),
        (b"id,sad,happy\n0,2.5,-1\n1,1,0\n2,1,0\n", "'-1' on line 2"),
        (b"id,sad,hapy\n0,0.5,0.5\n1,1,0\n2,1,0\n", "add up to 0.5.*hapy"),
        (b"id,sad,happy\n0,0,5,0,5\n", "Line 2 has more cells"),
        (b"id,sad,sadness\n0,1,0\n1,1,0\n2,1,0\n", "same class"),
        (b"id,label,sad,happy\n0,happy,1,0\n1,sad,1,0\n2,sad,1,0\n", "line 2 the label is not"),
        (b"id,label,prediction\n0,sad,sad\n1,sad,sad\n2,sad,sad\n", "Which column"),
        ("id,label\n".encode("utf-16"), "CSV UTF-8"),
        (b"", "No header"),
        (b"x" * 5_000_001, "5 MB"),
    ],
    ids=range(13),
)
def test_faults_are_named(content, message):
    with pytest.raises(InputError, match=message):
        parse(content, 3)


def test_what_evaluate_writes_is_read_back():
    written = Predictions(np.random.default_rng(0).dirichlet(np.ones(8), 50), True)
    np.testing.assert_allclose(parse(written.to_csv().encode(), 50).values, written.values, atol=1e-8)


@settings(derandomize=True, deadline=None, max_examples=400, database=None)
@given(st.sampled_from(["id,label\n", "id;sad;happy\n", ""]), st.text('01.,;"\n\r %-e²٣sad', max_size=30))
def test_any_text_is_read_or_refused_cleanly(header, text):
    try:
        total = parse((header + text).encode(), 1).values.sum()
    except InputError:
        return
    assert total == pytest.approx(1, abs=0.05)
