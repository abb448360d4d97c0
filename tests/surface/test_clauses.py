"""Splitting a parameter's sentence in two."""

import pytest

from optimizer.surface.clauses import clauses


@pytest.mark.parametrize(
    ("sentence", "halves"),
    [
        ("The city, in the format of 'City, State'.", "The city.|In the format of 'City, State'."),
        ("The wait in seconds", "The wait|In seconds"),
        ("The zone (e.g. Europe/Paris).", "The zone.|E.g. Europe/Paris."),
        ("A genre, such as jazz or rock.", "A genre.|For example, jazz or rock."),
        ("The date is in ISO format.", ""),
        ("The time, unless it is given in minutes.", ""),
        ("The name of the customer.", ""),
    ],
)
def test_a_sentence_is_cut_only_where_both_halves_can_stand_alone(sentence, halves):
    assert "|".join(clauses(sentence)) == halves
