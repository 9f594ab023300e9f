set -e
. "$(dirname "$0")/duration.sh"

test "$(to_seconds 90s)" = 90
test "$(to_seconds 2h)" = 7200
