import socket

import pytest

from config.stack import ports


@pytest.fixture
def usual(monkeypatch):
    """A port that nothing has, among those where the sandbox goes."""
    port = next(port for port in iter(ports.free_port, None) if port < 20_000)
    monkeypatch.setattr(ports, "_handed_out", set())
    return port


def test_the_sandboxs_port_follows_from_the_sites(usual):
    assert ports.free_port_beside(usual - 10_000) == usual


def test_it_is_another_if_the_site_or_another_program_has_that(usual):
    assert ports.free_port_beside(usual) != usual
    with socket.create_server(("127.0.0.1", usual)):
        assert ports.free_port_beside(usual - 10_000) != usual
