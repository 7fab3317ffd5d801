import pytest


@pytest.fixture
def naive(cli, write):
    def run(columns, *flags):
        arguments = "--horizon", 3, "--models", "naive", "--json", *flags
        return cli("forecast", write(columns), *arguments)

    return run
