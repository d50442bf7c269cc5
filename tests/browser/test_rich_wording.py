from playwright.sync_api import expect


def test_on_call_makes_a_layout_and_previews_it_and_a_silent_push_in_a_type(api, page_as):
    page = page_as("On-call")
    page.goto("/admin/notifier/layout/add/")
    page.locator("[name=key]").fill("brand")
    page.locator("[name=source]").fill("<h1>Shop</h1>{% block content %}{% endblock %}")
    page.get_by_role("button", name="Save and continue editing").click()
    expect(page.frame_locator("iframe").get_by_role("heading")).to_have_text("Shop")

    page.get_by_role("link", name="Types and templates").click()
    page.get_by_role("link", name="order_shipped").click()
    push, mail = page.locator("[data-channel=push]"), page.locator("[data-channel=email]")
    push.get_by_text("More", exact=True).click()
    push.get_by_label("Badge").fill("2")
    expect(push.locator(".n-push")).to_contain_text("Your order has shipped")
    push.get_by_label("Silent").check()
    expect(push.locator(".n-push")).to_contain_text("Nothing is shown")
    mail.get_by_label("Email HTML").fill('{% extends "brand" %}{% block content %}Hi{% endblock %}')
    mail.scroll_into_view_if_needed()
    expect(mail.frame_locator("iframe").locator("body")).to_have_text("ShopHi")
    page.get_by_role("button", name="Save", exact=True).click()

    expect(page.get_by_text("was changed successfully")).to_be_visible()
    saved = api.get("/types/order_shipped")["templates"]["en"]["push"]
    assert (saved["badge"], saved["silent"]) == (2, True)
