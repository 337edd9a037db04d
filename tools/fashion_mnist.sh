# Sourced by ./dev: puts Fashion-MNIST in data/fashion-mnist.

# SHA-256 of each file's unpacked bytes. Debian packs them differently from the data set's home.
fashion_mnist_sums="train-images-idx3-ubyte.gz c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888
train-labels-idx1-ubyte.gz bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9
t10k-images-idx3-ubyte.gz 5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b
t10k-labels-idx1-ubyte.gz 0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34"
fashion_mnist_home=https://github.com/zalandoresearch/fashion-mnist/raw/master/data/fashion

# adopt_fashion_mnist FOLDER: copies the four files from FOLDER if every one is whole.
adopt_fashion_mnist() {
  local name sum staging=$root/data/.fashion-mnist
  rm -rf "$staging"
  mkdir -p "$staging"
  while read -r name sum; do
    [ -f "$1/$name" ] && [ "$(gzip -dc "$1/$name" | sha256sum | cut -d' ' -f1)" = "$sum" ] || return 1
    cp "$1/$name" "$staging/"
  done <<<"$fashion_mnist_sums"
  mv -T "$staging" "$root/data/fashion-mnist"
}

# Needs no root: the package lists go into a private folder, and the package is only unpacked.
unpack_debian_package() (
  command -v apt-get >/dev/null && cd "$1" && mkdir -p lists/partial cache || exit 1
  private=(-qq -o "Dir::State::Lists=$1/lists" -o "Dir::Cache=$1/cache" -o Debug::NoLocking=1)
  apt-get "${private[@]}" update || true
  apt-get "${private[@]}" download dataset-fashion-mnist && dpkg -x ./*.deb .
) >/dev/null 2>&1

download_from_home() {
  local name sum
  while read -r name sum; do
    curl -fsSL --retry 2 -o "$1/$name" "$fashion_mnist_home/$name" || return 1
  done <<<"$fashion_mnist_sums"
}

get_fashion_mnist() {
  [ ! -d "$root/data/fashion-mnist" ] || return 0
  say "getting Fashion-MNIST"
  local installed=usr/share/datasets/fashion-mnist scratch found=1
  adopt_fashion_mnist "${FASHION_MNIST:-/$installed}" && return
  scratch=$(mktemp -d)
  { unpack_debian_package "$scratch" && adopt_fashion_mnist "$scratch/$installed"; } ||
    { download_from_home "$scratch" && adopt_fashion_mnist "$scratch"; } || found=0
  rm -rf "$scratch" "$root/data/.fashion-mnist"
  [ $found = 1 ] || fail "could not get Fashion-MNIST. Put its four .gz files in a folder and set FASHION_MNIST to it"
}
