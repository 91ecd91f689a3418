"""The Publish page, as a user meets it in Chromium."""

import pandas as pd
from browsing import expect

import veilgrid


def test_publish_needs_a_unit_and_a_confirmation_and_keeps_a_ledger(app, visit, folder):
    user = visit(f"{app}/publish")
    expect(user.page.get_by_text("Choose what is protected")).to_be_visible()
    user.page.get_by_text("Each person").click()
    user.choose("Column of people's ids", "user")
    expect(user.page.get_by_text("A low cap drops rows")).to_be_visible()
    expect(user.page.get_by_text("ε = 12 for a person present in every period released (24)")).to_be_visible()
    expect(user.page.get_by_role("button", name="Publish 24 periods")).to_be_disabled()
    user.page.get_by_text("These choices may be public").click()
    user.press("Publish 24 periods")
    expect(user.page.get_by_text("Published 24 periods.")).to_be_visible()
    expect(user.page.get_by_text("Spent: ε = 12 over 24 periods")).to_be_visible()
    expect(user.page.get_by_role("button", name="Publish")).to_have_count(0)
    store = veilgrid.open_store(folder / "trips.veilgrid")
    assert (store.parameters.epsilon, store.parameters.max_per_period) == (0.5, 2)
    assert len(pd.read_csv(user.download("CSV"))) == store.periods().regions.sum()


def test_publish_adds_only_the_periods_that_a_store_lacks(app, visit, trips, folder):
    path, span = folder / "begun.veilgrid", {"start": "2024-03-04", "end": "2024-03-04T21:00"}
    veilgrid.publish(trips, path, bounds=(1.9, 47.9, 2.1, 48.1), grid=32, epsilon=2, unit="row", **span)
    user = visit(f"{app}/publish")
    user.fill("Store", path)
    user.page.get_by_text("These choices may be public").click()
    user.press("Publish 3 periods")
    expect(user.page.get_by_text("Spent: ε = 48 over 24 periods")).to_be_visible()
