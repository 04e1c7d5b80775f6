from contextlib import ExitStack

import pytest

from tests.support.rater import LAPTOP, RaterPage, add_answers, packets


@pytest.fixture
def device(browser):
    """Opens a packet in a profile of its own, or in a tab `beside` another. An error or a request fails the test."""
    complaints = []

    def open_packet(packet, size=LAPTOP, *, beside=None, script=None, **options):
        path, passphrase = packet
        is_phone = size[0] < 500
        options |= {"viewport": {"width": size[0], "height": size[1]}, "has_touch": is_phone, "is_mobile": is_phone}
        context = beside.page.context if beside else cleanup.enter_context(browser.new_context(**options))
        page = context.new_page()
        page.set_default_timeout(15_000)
        if script:
            page.add_init_script(script)
        page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("request", lambda request: request.url == path.as_uri() or complaints.append(request.url))
        page.goto(path.as_uri())
        return RaterPage(page, passphrase, by_touch=is_phone)

    with ExitStack() as cleanup:
        yield open_packet
    assert complaints == []


@pytest.fixture
def packet(empty):
    """Two tasks of four answers, for cy."""
    add_answers(empty, 2, 4)
    return packets(empty, "cy")[0]
