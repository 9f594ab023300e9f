set -ex
. ./kit.sh
[ "$(is_leap 1900)" = no ]
[ "$(is_leap 2000)" = yes ]
[ "$(is_leap 2024)" = yes ]
