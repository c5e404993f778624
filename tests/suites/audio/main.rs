//! Callbacks that are found in unmodified programs, on real servers, hosts and plugins.

mod budget;
mod clap;
mod jack;
mod ladspa;
mod lv2;
mod pipewire;
mod portaudio;
mod sdl;
mod support;
mod sweep;
mod vst3;
