//! Callbacks that are found in unmodified programs, on real servers, hosts and plugins.

mod budget;
mod clap;
mod dssi;
mod jack;
mod ladspa;
mod lv2;
mod pipewire;
mod portaudio;
mod pulseaudio;
mod sdl;
mod support;
mod sweep;
mod vst2;
mod vst3;
