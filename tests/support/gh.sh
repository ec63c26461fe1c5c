# This is the body of the stand-in for gh that fake_github.rs installs. It never uses the network.
# Each pull request is a numbered folder in `pulls`, with one file for each field.

set -eu
state=$(dirname "$0")/..
remote=$state/../origin.git
url=https://github.com/acme/shop

fail() {
    echo "$1" >&2
    exit 1
}

# Prints the folder of the pull request from the branch $head, if there is one.
find_pull() {
    for pull in "$state"/pulls/*; do
        if [ -f "$pull/head" ] && [ "$(cat "$pull/head")" = "$head" ]; then
            echo "$pull"
        fi
    done
}

list_pulls() {
    pull=$(find_pull)
    if [ -z "$pull" ]; then
        echo '[]'
        return
    fi
    printf '[{"id":"%s","url":"%s","isDraft":%s,"title":"","body":"","headRepositoryOwner":{"login":"acme"}}]\n' \
        "${pull##*/}" "$url/pull/${pull##*/}" "$(cat "$pull/draft")"
}

# Of the changes to the first pull request, only that of its draft state is kept. The real gh is tested with the rest.
mutate() {
    case $* in
        *convertPullRequestToDraft*) printf true > "$state/pulls/1/draft" ;;
        *markPullRequestReadyForReview*) printf false > "$state/pulls/1/draft" ;;
    esac
}

create_pull() {
    [ ! -e "$state/refuse" ] || fail "GraphQL: Resource not accessible by integration (createPullRequest)"
    [ -n "$title" ] || fail "a title is required"
    for branch in "$base" "$head"; do
        git --git-dir="$remote" show-ref --quiet --verify "refs/heads/$branch" || fail "no such branch: $branch"
    done
    [ -z "$(find_pull)" ] || fail "a pull request for the branch $head already exists"

    # Creating a folder is atomic, so parallel runs get different numbers.
    number=1
    until mkdir "$state/pulls/$number" 2> /dev/null; do
        [ -d "$state/pulls/$number" ] || fail "cannot write to $state/pulls"
        number=$((number + 1))
    done
    pull=$state/pulls/$number
    cat > "$pull/body"
    printf %s "$title" > "$pull/title"
    printf %s "$base" > "$pull/base"
    printf %s "$draft" > "$pull/draft"
    printf %s "$head" > "$pull/head"
    echo "$url/pull/$number"
}

base='' head='' title='' draft=false
for argument in "$@"; do
    case $argument in
        --base=*) base=${argument#*=} ;;
        --head=*) head=${argument#*=} ;;
        --title=*) title=${argument#*=} ;;
        --draft) draft=true ;;
        --repo="$url" | --json=* | --body-file=- | --raw-field=* | --field=* | --hostname=* | --version) ;;
        -*) fail "the stand-in for gh does not support the option $argument" ;;
    esac
done

case "$*" in
    --version) echo "gh version 2.102.0 (stand-in)" ;;
    "api graphql "*) mutate "$@" ;;
    "repo view "*)
        printf '{"nameWithOwner":"acme/shop","url":"%s",' "$url"
        echo '"defaultBranchRef":{"name":"main"},"viewerPermission":"WRITE"}'
        ;;
    "pr list "*) list_pulls ;;
    "pr create "*) create_pull ;;
    *) fail "the stand-in for gh does not support: gh $*" ;;
esac
