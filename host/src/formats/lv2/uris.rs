//! The URIs of LV2 and RDF that this host knows.

macro_rules! namespace {
    ($module:ident $prefix:literal: $($name:ident $suffix:literal),+) => {
        pub mod $module {
            $(pub const $name: &str = concat!($prefix, $suffix);)+
        }
    };
}

namespace! { rdf "http://www.w3.org/1999/02/22-rdf-syntax-ns#":
    TYPE "type", VALUE "value"
}

namespace! { rdfs "http://www.w3.org/2000/01/rdf-schema#":
    LABEL "label", RANGE "range", SEE_ALSO "seeAlso"
}

namespace! { xsd "http://www.w3.org/2001/XMLSchema#":
    BASE64_BINARY "base64Binary", BOOLEAN "boolean", DECIMAL "decimal", DOUBLE "double",
    FLOAT "float", INT "int", INTEGER "integer", LONG "long"
}

namespace! { doap "http://usefulinc.com/ns/doap#":
    NAME "name"
}

namespace! { lv2 "http://lv2plug.in/ns/lv2core#":
    AUDIO_PORT "AudioPort", CV_PORT "CVPort", CONTROL_PORT "ControlPort", INPUT_PORT "InputPort",
    PLUGIN "Plugin", APPLIES_TO "appliesTo", BINARY "binary",
    CONNECTION_OPTIONAL "connectionOptional", CONTROL "control", DEFAULT "default",
    DESIGNATION "designation", ENABLED "enabled", ENUMERATION "enumeration",
    FREE_WHEELING "freeWheeling", HARD_RT_CAPABLE "hardRTCapable", IN_PLACE_BROKEN "inPlaceBroken",
    INDEX "index", INTEGER "integer", IS_LIVE "isLive", MAXIMUM "maximum", MINIMUM "minimum",
    NAME "name", OPTIONAL_FEATURE "optionalFeature", PORT "port", PORT_PROPERTY "portProperty",
    PROTOTYPE "prototype", REQUIRED_FEATURE "requiredFeature", SAMPLE_RATE "sampleRate",
    SCALE_POINT "scalePoint", SYMBOL "symbol", TOGGLED "toggled"
}

namespace! { atom "http://lv2plug.in/ns/ext/atom#":
    ATOM_PORT "AtomPort", BOOL "Bool", CHUNK "Chunk", DOUBLE "Double", FLOAT "Float", INT "Int",
    LONG "Long", OBJECT "Object", PATH "Path", SEQUENCE "Sequence", STRING "String", URID "URID",
    SUPPORTS "supports"
}

namespace! { buf_size "http://lv2plug.in/ns/ext/buf-size#":
    BOUNDED_BLOCK_LENGTH "boundedBlockLength", COARSE_BLOCK_LENGTH "coarseBlockLength",
    FIXED_BLOCK_LENGTH "fixedBlockLength", MAX_BLOCK_LENGTH "maxBlockLength",
    MIN_BLOCK_LENGTH "minBlockLength", NOMINAL_BLOCK_LENGTH "nominalBlockLength",
    POWER_OF2_BLOCK_LENGTH "powerOf2BlockLength", SEQUENCE_SIZE "sequenceSize"
}

namespace! { log "http://lv2plug.in/ns/ext/log#":
    TRACE "Trace", LOG "log"
}

namespace! { midi "http://lv2plug.in/ns/ext/midi#":
    MIDI_EVENT "MidiEvent"
}

namespace! { options "http://lv2plug.in/ns/ext/options#":
    OPTIONS "options", REQUIRED_OPTION "requiredOption"
}

namespace! { parameters "http://lv2plug.in/ns/ext/parameters#":
    SAMPLE_RATE "sampleRate"
}

namespace! { patch "http://lv2plug.in/ns/ext/patch#":
    MESSAGE "Message", SET "Set", PROPERTY "property", VALUE "value", WRITABLE "writable"
}

namespace! { port_props "http://lv2plug.in/ns/ext/port-props#":
    LOGARITHMIC "logarithmic", SUPPORTS_STRICT_BOUNDS "supportsStrictBounds"
}

namespace! { presets "http://lv2plug.in/ns/ext/presets#":
    PRESET "Preset", VALUE "value"
}

namespace! { resize_port "http://lv2plug.in/ns/ext/resize-port#":
    MINIMUM_SIZE "minimumSize"
}

namespace! { state "http://lv2plug.in/ns/ext/state#":
    FREE_PATH "freePath", INTERFACE "interface", LOAD_DEFAULT_STATE "loadDefaultState",
    MAKE_PATH "makePath", MAP_PATH "mapPath", STATE "state", THREAD_SAFE_RESTORE "threadSafeRestore"
}

namespace! { time "http://lv2plug.in/ns/ext/time#":
    POSITION "Position", BAR "bar", BAR_BEAT "barBeat", BEAT_UNIT "beatUnit",
    BEATS_PER_BAR "beatsPerBar", BEATS_PER_MINUTE "beatsPerMinute", FRAME "frame", SPEED "speed"
}

namespace! { urid "http://lv2plug.in/ns/ext/urid#":
    MAP "map", UNMAP "unmap"
}

namespace! { worker "http://lv2plug.in/ns/ext/worker#":
    INTERFACE "interface", SCHEDULE "schedule"
}
