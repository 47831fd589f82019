import pytest

from agentbar.daemon.derive.repositories import Place, Repositories, split

SHOP = "git@example.com:dev/shop.git"


def place(directory, branch="", remote="", stated=""):
    return Place.of(directory, stated, remote, branch)


def repository(where, *others):
    return Repositories([where, *others]).checkout(where).repository


@pytest.mark.parametrize(
    "directory",
    [
        "/work/shop",
        "/work/shop/.worktrees/2",
        "/work/shop/.worktrees/2/packages/api",
        "/work/shop/.claude/worktrees/fix",
        "/work/shop/.claude/worktrees/fix/.claude/worktrees/inner",
        "/work/shop.worktrees/fix",
        "/work/shop-worktrees/fix",
    ],
)
def test_the_usual_layouts_need_no_other_log(directory):
    assert repository(place(directory)) == "/work/shop"


@pytest.mark.parametrize(
    "directory",
    ["/home/dev/.codex/worktrees/77b9/shop/src", "/Users/dev/.cursor/worktrees/shop/abc", "/root/.worktrees/shop/fix"],
)
def test_a_worktree_in_a_tools_folder_goes_by_name(directory):
    assert repository(place(directory), place("/work/shop"), place("/work/billing")) == "/work/shop"


def test_namesakes_are_told_apart_by_their_remote_or_not_at_all():
    ours, theirs = place("/work/shop", remote=SHOP), place("/other/shop", remote="https://example.com/other/shop")
    worktree = "/home/dev/.codex/worktrees/77b9/shop"
    assert repository(place(worktree, remote="https://me:secret@example.com/dev/shop"), ours, theirs) == "/work/shop"
    assert repository(place(worktree), ours, theirs) == "/home/dev/.codex/worktrees/shop"


def test_what_the_log_states_holds_for_any_layout():
    assert repository(place("/tmp/scratch", stated="/work/shop")) == "/work/shop"


def test_a_folder_belongs_to_the_known_repository_around_it():
    inner = place("/work/shop/packages/api", "main")
    assert repository(inner, place("/work/shop", "main")) == "/work/shop"
    assert repository(inner, place("/work"), place("/work/shop", "HEAD")) == inner.directory
    assert repository(place("/home/dev/shop", "main"), place("/home/dev", "main")) == "/home/dev/shop"
    vendored = place("/work/shop/lib", remote="git@example.com:them/lib.git")
    assert repository(vendored, place("/work/shop", remote=SHOP)) == "/work/shop/lib"


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        (place("/work/shop-tax", "feat/tax"), "/work/shop"),
        (place("/work/shop-issue-90", "fix/rounding", SHOP), "/work/shop"),
        (place("/work/shop-api", "main"), "/work/shop-api"),
        (place("/work/shop-api", "feat/api-keys"), "/work/shop-api"),
        (place("/work/shop-api", "api", "git@example.com:dev/shop-api.git"), "/work/shop-api"),
    ],
)
def test_a_folder_beside_a_repository_joins_it_only_on_evidence(where, expected):
    assert repository(where, place("/work/shop", "main", SHOP)) == expected


@pytest.mark.parametrize(
    ("directory", "branch", "within"),
    [
        ("/work/shop/.worktrees/feat/tax", "feat/tax", "src/cart.py"),
        ("/work/shop/.worktrees/feat/tax/src", "feat/tax", "src/cart.py"),
        ("/work/shop/.worktrees/feat/tax", "fix/rounding", "tax/src/cart.py"),
    ],
)
def test_a_branch_with_a_slash_tells_where_its_worktree_begins(directory, branch, within):
    where = place(directory, branch)
    checkout = Repositories([where]).checkout(where)
    tops = {"/work/shop": "/work/shop", checkout.top: checkout.repository}
    assert split("/work/shop/.worktrees/feat/tax/src/cart.py", tops) == ("/work/shop", within)
