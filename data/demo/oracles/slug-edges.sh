set -ex
. ./kit.sh
[ "$(slug 'Hello!')" = hello ]
[ "$(slug '(draft) Notes')" = draft-notes ]
