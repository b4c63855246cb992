from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from driftlab.loggers.csv import Csv, read_rows

VALUES = st.dictionaries(st.sampled_from(["a", "b,c", "é"]), st.floats(-1e9, 1e9), min_size=1)


@given(st.lists(st.tuples(st.integers(0, 5), VALUES), min_size=1))
def test_the_file_has_one_row_for_each_step_in_whatever_order_values_come(calls):
    logger, expected = Csv(), {}
    for step, values in calls:
        logger.log_metrics(values, step)
        expected.setdefault(step + 1, {}).update(values)
    assert list(read_rows(Path("metrics.csv")).items()) == sorted(expected.items())
