from itertools import pairwise

from agentbar.daemon.trace.timeline import Kind, Segment, coarsened, totals


def test_a_timeline_with_too_many_segments_keeps_its_whole_span_and_totals():
    kinds = list(Kind)
    segments = [Segment(kinds[n % 5], n * n, (n + 1) ** 2, n == 7, n) for n in range(1_001)]
    assert list(coarsened(segments, 1_001)) == segments
    few = list(coarsened(segments, 100))
    assert len(few) <= 100
    assert (few[0].start, few[-1].end, totals(few)) == (0, segments[-1].end, totals(segments))
    assert all(a.end == b.start for a, b in pairwise(few))
    assert [segment.kind for segment in few if segment.estimated] == [segments[7].kind]
