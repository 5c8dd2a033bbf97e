"""The parts of GitHub's replies that its schema requires and no script cares about."""

LINK = "https://github.example/x"
LONG_AGO = "2020-01-01T00:00:00Z"


def links(names):
    return {"url": LINK, "node_id": "N", **{f"{name}_url": LINK for name in names.split()}}


def user(login):
    urls = "avatar events followers following gists html organizations received_events repos starred subscriptions"
    return {**links(urls), "login": login, "id": 1, "gravatar_id": "", "type": "User", "site_admin": False}


def app(number, slug):
    dates = {"created_at": LONG_AGO, "updated_at": LONG_AGO}
    about = {"description": "", "owner": user(slug), "permissions": {}, "events": []}
    return {**links("html external"), **dates, **about, "id": number, "slug": slug, "name": slug}


def repository(full_name, number=1, stars=0):
    urls = (
        "archive assignees blobs branches collaborators comments commits compare contents contributors deployments "
        "downloads events forks git_commits git_refs git_tags hooks html issue_comment issue_events issues keys labels "
        "languages merges milestones notifications pulls releases stargazers statuses subscribers subscription tags "
        "teams trees clone git mirror ssh svn"
    )
    flags = "fork private has_downloads has_issues has_projects has_wiki has_pages archived disabled"
    counters = "forks forks_count open_issues open_issues_count size watchers watchers_count"
    owner, name = full_name.split("/")
    return {
        **links(urls),
        **dict.fromkeys(flags.split(), False),
        **dict.fromkeys(counters.split(), 0),
        **dict.fromkeys(("description", "homepage", "language", "license")),
        **dict.fromkeys(("pushed_at", "created_at", "updated_at"), LONG_AGO),
        "id": number,
        "name": name,
        "full_name": full_name,
        "owner": user(owner),
        "default_branch": "main",
        "stargazers_count": stars,
    }


def commit(sha):
    tree = {"sha": sha, "url": LINK}
    inner = {"author": None, "committer": None, "comment_count": 0, "message": "Change", "tree": tree, "url": LINK}
    people = {"author": user("author"), "committer": user("author")}
    return {**links("html comments"), **people, "sha": sha, "commit": inner, "parents": []}


def pull_request():
    related = "comments commits statuses html issue review_comments review_comment"
    counters = "additions changed_files comments commits deletions review_comments"
    return {
        **links(f"{related} diff patch"),
        **dict.fromkeys(counters.split(), 0),
        **dict.fromkeys(("assignee", "body", "closed_at", "merge_commit_sha", "milestone", "merged_by")),
        **dict.fromkeys(("locked", "maintainer_can_modify", "draft"), False),
        **dict.fromkeys(("created_at", "updated_at"), LONG_AGO),
        "_links": {name: {"href": LINK} for name in (*related.split(), "self")},
        "labels": [],
        "title": "Change",
        "user": user("author"),
        "author_association": "MEMBER",
    }
