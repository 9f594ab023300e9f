set -ex
. ./kit.sh
[ "$(initials 'ada lovelace')" = AL ]
