# Small helpers for shell scripts.

# seconds 5m → 300
seconds() {
    count=$(printf %s "$1" | tr -cd 0-9)
    case $1 in
    *h) echo $((count * 3600)) ;;
    *m) echo $((count * 60)) ;;
    *) echo "$count" ;;
    esac
}

# slug "Hello World" → hello-world
slug() {
    printf %s "$1" | tr A-Z a-z | tr -cs a-z0-9 -
}

# is_leap 2024 → yes
is_leap() {
    if [ $(($1 % 4)) = 0 ]; then echo yes; else echo no; fi
}

# plural cat → cats
plural() {
    echo "$1s"
}

# initials "Ada Lovelace" → AL
initials() {
    for word in $1; do printf %.1s "$word"; done
}
