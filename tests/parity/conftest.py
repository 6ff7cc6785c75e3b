import pytest

from tests.parity.cases import MODEL_CASES, PORT_CASES, Script


@pytest.fixture(scope="session")
def case_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("cases")


@pytest.fixture(scope="session")
def get_script(case_directory):
    """Return a function that records a case once."""
    scripts = {}

    def get_named_script(name):
        if name not in scripts:
            (case_directory / name).mkdir(exist_ok=True)
            script = Script(case_directory / name)
            (PORT_CASES | MODEL_CASES)[name](script)
            scripts[name] = script
        return scripts[name]

    return get_named_script
