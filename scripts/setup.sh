# Sourced by the other scripts. `ensure_venv EXTRA...` makes .venv and installs the project into it, once.
root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
venv=$root/.venv

find_python() {
  local name
  for name in "${PYTHON:-python3}" python3.14 python3.13 python3.12 python3.11; do
    if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "$name"
      return
    fi
  done
  echo "jaxbandit: Python 3.11 or newer is needed: install it, or name it in \$PYTHON" >&2
  return 1
}

# A stamp is a copy of the pyproject.toml that an extra was installed from, with the checkout's place.
stamp_text() { echo "$root" && cat "$root/pyproject.toml"; }

is_installed() {
  local extra
  for extra in base "$@"; do
    [ -x "$venv/bin/python" ] && [ "$(stamp_text)" = "$(cat "$venv/installed-$extra" 2>/dev/null)" ] || return 1
  done
}

# The extra with JAX's build for this machine's GPUs, if it has any. $JAXBANDIT_CUDA is 12, 13 or none, and overrides it.
cuda_extra() {
  local cards
  case ${JAXBANDIT_CUDA:-} in
    12 | 13) echo "cuda$JAXBANDIT_CUDA" && return ;;
    none) return ;;
    ?*) echo "jaxbandit: JAXBANDIT_CUDA must be 12, 13 or none, not $JAXBANDIT_CUDA" >&2 && return 2 ;;
  esac
  cards=$(nvidia-smi --query-gpu=driver_version,compute_cap --format=csv,noheader 2>/dev/null) || return 0
  # CUDA 13 needs driver 580 and compute capability 7.5. CUDA 12 runs there too, so once installed it stays.
  if [ -z "$cards" ]; then
    return
  elif [ ! -e "$venv/installed-cuda12" ] && awk -F, '$1 + 0 < 580 || $2 + 0 < 7.5 { exit 1 }' <<<"$cards"; then
    echo cuda13
  else
    echo cuda12
  fi
}

ensure_venv() {
  local cuda
  cuda=$(cuda_extra) || return
  set -- "$@" $cuda
  is_installed "$@" && return
  (
    # Two first runs at once must not install over each other. NFS locks only a file that is open for writing, and some
    # file systems have no locks at all.
    flock 9 2>/dev/null || true
    is_installed "$@" && exit
    local python extra other target=$root pip=("$venv/bin/python" -m pip --quiet --quiet --disable-pip-version-check)
    if [ $# -gt 0 ]; then target+="[$(IFS=, && echo "$*")]"; fi
    echo "Installing $target into $venv; this happens once."
    if ! "${pip[@]}" --version >/dev/null 2>&1; then
      python=$(find_python) && "$python" -m venv --clear "$venv" || exit
    fi
    if ! "${pip[@]}" install --editable "$target"; then
      [ -z "$cuda" ] || echo "jaxbandit: if this machine has no internet, run this on one that has and shares" \
        "the folder: JAXBANDIT_CUDA=${cuda#cuda} scripts/run --help. JAXBANDIT_CUDA=none does without the GPU."
      exit 1
    fi
    # JAX can load only one of its CUDA builds.
    for other in cuda12 cuda13; do
      [ -n "$cuda" ] && [ "$other" != "$cuda" ] || continue
      "${pip[@]}" uninstall --yes "jax-$other-plugin" "jax-$other-pjrt" && rm -f "$venv/installed-$other" || exit
    done
    "$venv/bin/python" -m compileall -q "$root/jaxbandit"
    for extra in base "$@"; do stamp_text >"$venv/installed-$extra"; done
  ) 9>>"$root/.venv.lock" >&2
}
