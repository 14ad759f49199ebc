# shellcheck shell=bash disable=SC2034
# What follows from the architecture in $1, which is named as Docker and Debian name it.
declare -A cpus=([amd64]=x86_64 [arm64]=aarch64)
architecture=$1
cpu=${cpus[$architecture]}
triplet=$cpu-linux-gnu
grpc=/opt/conda/envs/grpc
