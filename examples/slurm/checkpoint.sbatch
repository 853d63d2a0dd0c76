#!/bin/sh
# Each locale gets one USR1 about two minutes before the time is up, to save its
# state. With B:, Slurm signals only this script, which exec has made golaunch.
#
#   sbatch examples/slurm/checkpoint.sbatch ./train
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --time=60
#SBATCH --signal=B:USR1@120

exec golaunch --grace 30s "$@"
