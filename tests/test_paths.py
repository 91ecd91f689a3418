import pytest
from store_support import run


@pytest.mark.parametrize("command", ["inspect", "query", "ledger", "app"])
def test_an_unknown_home_folder_is_a_missing_file(command):
    result = run(command, "~nobody-here/x.csv")
    assert result.exit_code == 1 and "nobody-here" in result.stderr
