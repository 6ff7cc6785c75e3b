import pytest

pytest.register_assert_rewrite("tests.parity.cases", "tests.parity.comparison")
