. ./kit.sh
[ "$(seconds 5m) $(slug 'A b') $(is_leap 2024) $(plural cat) $(initials 'A B')" = '300 a-b yes cats AB' ] && echo ok
