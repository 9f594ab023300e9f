# Durations such as 90s, 5m and 2h.

to_seconds() {
    digits=$(printf '%s' "$1" | tr -cd 0-9)
    case $1 in
        *h) echo $((digits * 3600)) ;;
        *m) echo $((digits * 60)) ;;
        *s) echo $((digits)) ;;
        *) return 1 ;;
    esac
}
