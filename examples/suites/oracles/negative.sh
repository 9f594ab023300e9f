set -e
. examples/project/duration.sh

test "$(to_seconds -5m)" = -300
test "$(to_seconds 5m)" = 300
