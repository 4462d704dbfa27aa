"""The tracker's bookkeeping, over random comings and goings, with coloured squares for people."""

import cv2
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from fer_models.faces.detection import Detection
from fer_models.faces.pace import SCAN_EVERY
from fer_models.faces.track import REMEMBERED, Tracker, _cheapest_pairs

COLOURS = [(220, 40, 40), (40, 200, 40), (50, 50, 220), (230, 220, 60)]
seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


class Oracle:
    """A detector that knows where everyone is."""

    def __init__(self):
        self.faces = []

    def show(self, places):
        frame = np.zeros((480, 640, 3), np.uint8)
        for who, (x, y) in places.items():
            cv2.rectangle(frame, (x - 10, y - 20), (x + 50, y + 80), COLOURS[who % 4], -1)
        self.faces = [Detection(np.array([x, y, 40.0, 40.0]), score=0.9) for x, y in places.values()]
        return frame

    def detect(self, rgb, finest, turns):
        return self.faces

    def confirm(self, rgb, guess):
        return next((face for face in self.faces if np.abs(face.centre - guess.centre).max() < 20), None)


steps = st.lists(st.tuples(st.booleans(), st.integers(-60, 60)), min_size=4, max_size=4)


@seeded
@given(st.lists(st.tuples(steps, st.integers(1, 8), st.sampled_from([0.0, 0.04, 0.2, 3.0])), max_size=12))
def test_distinct_people_keep_one_number_each_and_are_never_long_missed(scenes):
    oracle, tracker, numbers, seconds = Oracle(), Tracker(640), {}, 0.0
    places, unseen = dict.fromkeys(range(4), 300), dict.fromkeys(range(4), 0)
    for moves, frames, interval in scenes:
        for _ in range(frames):
            places = {who: 20 + (places[who] + moves[who][1]) % 540 for who in places}
            present = {who: (places[who], 25 + 115 * who) for who in places if moves[who][0]}
            seconds += interval
            tracks = tracker.update(oracle, oracle.show(present), seconds)
            seen = {int(track.face.box[1]) // 115: track.person for track in tracks}
            assert len(seen) == len(tracks) and seen.keys() <= present.keys()
            assert all(numbers.setdefault(who, person) == person for who, person in seen.items())
            unseen = {who: (unseen[who] + 1) * (who in present and who not in seen) for who in places}
            assert max(unseen.values()) < SCAN_EVERY
    assert sorted(numbers.values()) == list(range(1, len(numbers) + 1))


@seeded
@given(
    st.lists(st.dictionaries(st.integers(0, 11), st.tuples(st.integers(-30, 630), st.integers(-30, 470))), max_size=15)
)
def test_look_alikes_anywhere_never_share_a_number_in_one_frame(frames):
    oracle, tracker = Oracle(), Tracker(640)
    for index, places in enumerate(frames):
        people = [track.person for track in tracker.update(oracle, oracle.show(places), index / 2)]
        assert len(people) == len(places) and people == sorted(set(people))
        assert len(tracker.tracks) <= len(places) + REMEMBERED


@seeded
@given(arrays(float, st.tuples(st.integers(0, 6), st.integers(0, 6)), elements=st.floats(0, 1.5), unique=True))
def test_pairing_in_rounds_is_pairing_the_cheapest_first(costs):
    pairs = {}
    for row, column in sorted(np.ndindex(costs.shape), key=costs.__getitem__):
        if costs[row, column] < 1 and row not in pairs and column not in pairs.values():
            pairs[row] = column
    assert _cheapest_pairs(costs) == pairs
