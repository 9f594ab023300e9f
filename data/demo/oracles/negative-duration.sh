set -ex
. ./kit.sh
[ "$(seconds -5m)" = -300 ]
[ "$(seconds -2h)" = -7200 ]
[ "$(seconds 90)" = 90 ]
