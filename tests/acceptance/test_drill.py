from tests.drills import drill


def test_a_short_drill_breaks_no_promise(tmp_path):
    with drill.drill_stack(tmp_path) as stack:
        report = drill.run(stack, seed=1, seconds=12)

    assert report.broken == [], "\n".join(map(str, report.faults))
    assert report.faults
    assert report.accepted > 10
