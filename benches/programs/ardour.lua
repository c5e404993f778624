-- ardour.lua FOLDER SECONDS: plays eight tracks with a plugin each, on worker threads and no sound card.
ARDOUR.config():set_processor_usage(0)
AudioEngine:set_backend("None (Dummy)", "", "")
local session = create_session(arg[1], "session", 48000)
local order, mode = ARDOUR.PresentationInfo.max_order, ARDOUR.TrackMode.Normal
for track in session:new_audio_track(1, 1, nil, 8, "track", order, mode, true):iter() do
  local amplifier = ARDOUR.LuaAPI.new_plugin(session, "1048", ARDOUR.PluginType.LADSPA, "")
  track:add_processor_by_index(amplifier, 0, nil, true)
end
session:request_roll(ARDOUR.TransportRequestSource.TRS_UI)
ARDOUR.LuaAPI.usleep(tonumber(arg[2]) * 1000000)
close_session()
