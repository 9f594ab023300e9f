set -ex
. ./kit.sh
[ "$(plural box)" = boxes ]
[ "$(plural match)" = matches ]
[ "$(plural cat)" = cats ]
