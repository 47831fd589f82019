from datetime import UTC, datetime
from itertools import product

import genai_prices
import pytest

from agentbar.daemon.derive.prices import Prices
from tests.support.claude import ClaudeSession

DAYS = [datetime(2025, 5, 1, tzinfo=UTC), datetime(2026, 6, 1, 12, tzinfo=UTC), datetime(2026, 12, 20, tzinfo=UTC)]


def cost(prices, model, day, *counts):
    return prices.cost(model, int(day.timestamp() * 1000), *counts)


@pytest.mark.parametrize("model", ["claude-sonnet-4-5", "claude-opus-4-1", "o3", "gpt-5.5", "gemini-2.5-pro"])
def test_agrees_with_the_price_library_by_date_and_tier(model):
    prices = Prices({})
    writes = [(0, 0), (9_000, 0), (9_000, 4_000)] if "claude" in model else [(0, 0)]
    for day, read, (write, long) in product(DAYS, [0, 199_900, 199_901, 400_000], writes):
        usage = genai_prices.Usage(
            input_tokens=100 + read + write,
            cache_read_tokens=read,
            cache_write_tokens=write,
            cache_write_1h_tokens=long,
            output_tokens=700,
        )
        expected = genai_prices.calc_price(usage, model, genai_request_timestamp=day).total_price
        assert cost(prices, model, day, 100, read, write, long, 700) == pytest.approx(float(expected))


@pytest.mark.parametrize(
    "model", ["qwen3-coder-plus", "codex-mini-latest", "us.anthropic.claude-sonnet-4-20250514-v1:0", "openai/gpt-5"]
)
def test_finds_models_that_need_their_provider_named(model):
    assert cost(Prices({}), model, DAYS[1], 1_000, 0, 0, 0, 1_000) > 0


@pytest.mark.parametrize("model", ["coder-model", "composer-1", "auto", "<synthetic>", ""])
def test_alias_is_unpriced(model):
    assert cost(Prices({}), model, DAYS[1], 1_000, 0, 0, 0, 1_000) is None


def test_unknown_is_never_zero_and_own_prices_apply_to_deleted_logs(world):
    priced = ClaudeSession(world.home).prompt("Priced").answer("Done.")
    ClaudeSession(world.home, model="House-Model").prompt("Unpriced").answer("Done.")
    ClaudeSession(world.home).prompt("Not recorded")
    client = world.start()

    runs = {run.prompt: run for run in client.runs()}
    assert runs["Priced"].cost.usd == pytest.approx((10 * 3 + 1_000 * 0.3 + 100 * 3.75 + 50 * 15) / 1e6)
    assert runs["Priced"].cache_hit_rate == pytest.approx(1_000 / 1_110)
    assert not runs["Unpriced"].cost.HasField("usd") and runs["Unpriced"].cost.unpriced_models == ["House-Model"]
    assert not runs["Not recorded"].cost.HasField("usd") and not runs["Not recorded"].HasField("tokens")
    totals = client.analyze().totals
    assert (totals.cost.usd, totals.cost.partial, totals.unrecorded_run_count) == (runs["Priced"].cost.usd, True, 1)

    world.stop()
    priced.path.unlink()
    world.config.write_text(
        "[prices.house-model]\ninput = 1\noutput = 2\n[prices.claude-sonnet-4-5]\ninput = 0\noutput = 100\n"
    )
    costs = {run.prompt: run.cost.usd for run in world.start().runs()}
    assert costs == pytest.approx({"Priced": 50 * 100 / 1e6, "Unpriced": (1_110 + 50 * 2) / 1e6, "Not recorded": 0})
    assert client.status().work.bytes_read == 0
